# A pretrained encoder of images, text or sound, in the format of Hugging Face's transformers.
source: hub
name: null  # Its repository, such as facebook/dinov2-small, or its folder.
frozen: true  # Train only the head, on features that are computed once.
ngrams: false  # For text: the head also gets TF-IDF of the tokens and of their pairs.
pooling: own  # How the model's makers get one vector from it. tokens goes by the last layer's tokens alone.
int8: false  # For images, while frozen: run it with 8-bit weights on the CPU, which is faster.
mirror: false
