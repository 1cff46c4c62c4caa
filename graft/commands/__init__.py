"""One file a command, each a plain Python function. They import torch late, so that bad settings are refused first."""
