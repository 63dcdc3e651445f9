"""A small full-screen agent without bracketed paste: `toy_agent.py FOLDER`.

A message is a script, with steps chained by ` ;; `. `FOLDER/reactions` maps phrases to scripts,
and each message, interrupt and answer becomes a line of `FOLDER/heard`. Each step that it
begins becomes one of `FOLDER/played`. Ctrl+C quits it when idle.

    @say TEXT      `\\n` breaks the line
    @run CMD       runs it, and shows no sign of work meanwhile
    @confirm CMD   asks [y/n] first
    @hang          shows a spinner until it is interrupted
    @exit
"""

import json
import os
import select
import subprocess
import sys
import textwrap
import time
import tty
from pathlib import Path


class Toy:
    def __init__(self, folder):
        self.folder, self.history, self.typed = folder, ["Toy agent"], ""
        self.steps, self.child, self.asks, self.drawn = [], None, None, None

    def note(self, what, log="heard"):
        with (self.folder / log).open("a") as file:
            print(json.dumps(what), file=file)

    def begin_step(self):
        for step in self.steps[:1]:
            verb, _, rest = step.partition(" ")
            self.note([verb[1:], rest, time.time()], "played")

    def draw(self):
        width, height = os.get_terminal_size()
        rows = [row for line in self.history for row in textwrap.wrap(line, width - 2) or [""]]
        if self.asks:
            rows += [f"$ {self.asks}", f"Run it? [y/n] {self.typed}"]
        else:
            if self.steps[:1] == ["@hang"]:
                rows.append(f"{'⠋⠙⠹⠸'[int(time.time() * 2) % 4]} Thinking")
            box = self.typed or '\x1b[2mTry "fix the cart"\x1b[0m'
            box = "\r\n  ".join(f"{row}\x1b[K" for row in textwrap.wrap(box, width - 4)[-9:])
            rows += ["─" * 20, f"> {box}", "─" * 20, f"  toy · {time.strftime('%X')}"]
        frame = "\x1b[H" + "\x1b[K\r\n".join(rows[-height + 8 :]) + "\x1b[J"
        if (frame, width) != self.drawn:
            self.drawn = frame, width
            os.write(1, frame.encode())

    def submit(self, text):
        self.note(text)
        if self.asks:
            self.history += [f"$ {self.asks}", f"Run it? [y/n] {text}"]
            self.steps[0], self.asks = f"@run {self.asks if text == 'y' else ''}", None
            return
        self.history += ["", f"> {text[:60]}", ""]
        reactions = json.loads((self.folder / "reactions").read_text())
        script = next((script for phrase, script in reactions.items() if phrase in text), text)
        self.steps = script.split(" ;; ") if script.startswith("@") else ["@say ok"]
        self.begin_step()

    def press(self, key):
        if key in "\r\n":
            text, self.typed = self.typed.strip(), ""
            self.submit(text)
        elif key == "\x03":
            self.note("interrupt")
            if not self.steps:
                sys.exit()
            self.steps, self.asks = [], None
            self.history.append("Stopped.")
        else:
            self.typed = "" if key == "\x15" else self.typed + key

    def work(self):
        while self.steps and self.steps[0] != "@hang" and not self.asks:
            verb, _, rest = self.steps[0].partition(" ")
            if verb == "@exit":
                sys.exit()
            if verb == "@confirm":
                self.asks = rest
                return
            if verb == "@run":
                quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
                self.child = self.child or subprocess.Popen(rest, shell=True, **quiet)
                if self.child.poll() is None:
                    return
                self.child = None
            else:
                self.history += rest.split("\\n")
            del self.steps[0]
            self.begin_step()


if __name__ == "__main__":
    toy = Toy(Path(sys.argv[1]))
    tty.setraw(0)
    while True:
        toy.work()
        toy.draw()
        if select.select([0], [], [], 0.05)[0]:
            for key in os.read(0, 65536).decode(errors="replace") or sys.exit():
                toy.press(key)
