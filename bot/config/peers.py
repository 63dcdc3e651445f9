from .schema import A2aTable as A2aTable
from .schema import PeersTable as PeersTable
