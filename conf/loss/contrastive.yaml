name: contrastive
margin: 1.0
