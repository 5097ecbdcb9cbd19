name: text_conv
size: 64  # Of a character's embedding.
width: 128
kernel: 4  # Characters seen at once.
dropout: 0.3
