"""The sources other than Codex's daemon."""

from campaign.sources.hooks import Hooks
from campaign.sources.screens import Screens
from campaign.sources.transcripts import Transcripts

PARTS = {part.name: part for part in (Hooks, Screens, Transcripts)}
