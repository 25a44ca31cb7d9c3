"""The CLIP model that is used unless another is named. Importing this does not bring in torch."""

DEFAULT_ARCHITECTURE = "ViT-B-32-quickgelu"
DEFAULT_MODEL = f"{DEFAULT_ARCHITECTURE}:openai"
