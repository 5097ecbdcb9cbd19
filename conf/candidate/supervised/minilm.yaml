# @package _global_
# A frozen MiniLM.
defaults:
  - solved
  - override /net: hub

net: {name: sentence-transformers/all-MiniLM-L6-v2, ngrams: true}

candidate:
  suits: [texts]
  fine_tuned:
    defaults: [{override /schedule: linear}]
    data: {batch_size: 32}
    trainer: {max_epochs: 3, min_steps: 150}
    members:
      frozen: {}
      fine_tuned:
        net: {frozen: false, ngrams: false}
        optim:
          name: adamw
          lr: 0.002
          pretrained_lr_scale: 0.04
          groups: {words: {match: "*.word_embeddings.*", frozen: true}}
