"""`ladle serve`: a model's verbs over HTTP, and a page to try them on."""
