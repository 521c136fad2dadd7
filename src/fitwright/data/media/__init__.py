"""Images and sound: finding, decoding and holding them. Nothing here needs PyTorch."""
