# A bidirectional LSTM.
name: text_rnn
size: 64  # Of a character's embedding.
width: 64  # In each direction.
ngrams: 8  # Features from a bag of hashed 1- to 3-grams. 0 leaves it out.
dropout: 0.3
