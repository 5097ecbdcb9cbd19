"""Tables as people and spreadsheets save them: from text to cells, to named columns, to items."""
