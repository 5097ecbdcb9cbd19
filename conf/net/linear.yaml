# A linear model of the plain values, or of a text's runs of characters. It is the baseline of all but tables.
name: linear
