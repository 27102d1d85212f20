"""The executor on Dask distributed. Nothing else imports Dask, nor this without `--cluster`."""
