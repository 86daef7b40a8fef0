"""GSTGPT and DiagMLP: their definitions in torch, and the runtime that serves them."""
