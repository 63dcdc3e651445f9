"""An agent with a bare prompt, which reads lines as the terminal's own line mode gives them."""

import json
import subprocess
import sys

print("Toy agent")
while True:
    message = input("> ").strip()
    with open(f"{sys.argv[1]}/heard", "a") as file:
        print(json.dumps(message), file=file)
    if message == "Build":
        subprocess.run(f"until [ -e {sys.argv[1]}/built ]; do sleep 0.05; done", shell=True)
        print("Shipped." if input("Ship it? [y/N] ") == "y" else "Kept back.")
    elif message:
        print("Nothing more to do.")
