from .chat_adapters import places as places
