"""Items that lie inside large files, or shards: WebDataset's tar files, and Parquet as the Hugging Face hub has it.

Each shard is read through once, for its items' places, labels and hashes (`shard`). From then on, only the items that
are wanted are read (`members`).
"""
