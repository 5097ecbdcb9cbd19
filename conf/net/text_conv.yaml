name: text_conv
size: 64  # Of a character's embedding.
width: 128
kernel: 3  # Characters seen at once.
ngrams: 8  # Features from a bag of hashed 1- to 3-grams. 0 leaves it out.
dropout: 0.3
