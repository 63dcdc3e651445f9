from .schema import TranscriptsTable as TranscriptsTable
