from .schema import PROGRAMS as PROGRAMS
