"""Training on a corpus that lies in shards on the workers of a cluster."""
