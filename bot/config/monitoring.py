from .schema import DeadmanTable as DeadmanTable
from .schema import WebTable as WebTable
