# A bidirectional LSTM.
name: text_rnn
size: 64  # Of a character's embedding.
width: 64  # In each direction.
dropout: 0.3
