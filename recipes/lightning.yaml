# ladle train recipe=lightning model._target_=my_file.MyModule data._target_=my_file.MyDataModule
about:
  summary: Your own LightningModule and LightningDataModule, unchanged.

defaults:
  - override /task: lightning
