from .schema import ConfigFile


def of_chats(file: ConfigFile) -> list[str]:
    return file.chat_secrets


def of_links(file: ConfigFile) -> list[str]:
    return file.link_secrets


def named_by(file: ConfigFile) -> list[str]:
    return file.secrets
