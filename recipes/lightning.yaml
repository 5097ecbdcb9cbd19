# ladle train recipe=lightning model._target_=my_file.Classifier data._target_=my_file.Data
about:
  summary: Your own LightningModule and LightningDataModule, unchanged.

defaults:
  - override /task: lightning
