"""Fine-tuning a pretrained transformer. Predicting with one needs no PyTorch."""
