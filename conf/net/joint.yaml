# For a table with texts or files beside other columns. Each modality has a frozen encoder, as in net=hub.
name: joint
image: {source: hub, name: facebook/dinov2-small}
text: {source: hub, name: sentence-transformers/all-MiniLM-L6-v2, ngrams: true}
sound: {source: hub, name: openai/whisper-base}
