"""The protocol as the Codex under test describes it, with unknown fields forbidden."""

import json
import subprocess
from functools import cache

from jsonschema import Draft202012Validator


def _closed(node, names_a_value=False):
    """Codex skips a field that it does not know, so a misspelt one would pass in silence."""
    if isinstance(node, list):
        return [_closed(child) for child in node]
    if not isinstance(node, dict):
        return node
    closed = {k: _closed(v, k == "items") for k, v in node.items() if k != "properties"}
    if "properties" in node:
        closed["properties"] = {k: _closed(v, True) for k, v in node["properties"].items()}
    has_a_shape = node.keys() & {"properties", "$ref", "allOf", "anyOf", "oneOf"}
    return closed | {"unevaluatedProperties": False} if names_a_value and has_a_shape else closed


class Protocol:
    def __init__(self, codex, folder):
        command = [codex, "app-server", "generate-json-schema", "--experimental", "--out", folder]
        subprocess.run(command, env={"CODEX_HOME": folder}, check=True, capture_output=True)
        self.folder = folder
        self._read, self._validator = cache(self._read), cache(self._validator)
        self._definitions, self._faults = cache(self._definitions), cache(self._faults)

    def _read(self, name):
        return json.loads((self.folder / f"{name}.json").read_text())

    def methods(self, name):
        shapes = self._read(name)["oneOf"]
        return {shape["properties"]["method"]["enum"][0]: shape for shape in shapes}

    def kinds(self, name):
        """The variants of an enum, however it is tagged."""

        def names(node):
            fields = node.get("properties", {})
            if tags := node.get("enum") or fields.get("type", {}).get("enum"):
                return set(tags)
            variants = node.get("oneOf") or node.get("anyOf") or ()
            return {each for variant in variants for each in names(variant)} or set(fields)

        return names(self._read("ServerNotification")["definitions"][name])

    def _validator(self, name, method):
        whole = self._read(name)
        shape = self.methods(name)[method] if method else whole
        shape = {
            key: value for key, value in shape.items() if key not in ("$schema", "definitions")
        }
        return Draft202012Validator(_closed(shape, True) | {"definitions": self._definitions(name)})

    def _definitions(self, name):
        return {k: _closed(v) for k, v in self._read(name).get("definitions", {}).items()}

    def _faults(self, name, method, text):
        if method and method not in self.methods(name):
            return [f"{name} has no {method}"]
        errors = self._validator(name, method).iter_errors(json.loads(text))
        return [f"{method or name}: {error.json_path}: {error.message}" for error in errors]

    def faults(self, sent, replies=()):
        """`replies` pairs each result with the method of the request that it answers."""
        faults = []
        for frame in sent:
            if "method" in frame:
                name = "ClientRequest" if "id" in frame else "ClientNotification"
                numbered = frame | {"id": 0} if "id" in frame else frame  # so that twins are cached
                faults += self._faults(name, frame["method"], json.dumps(numbered))
        for method, result in replies:
            asked = self.methods("ServerRequest")[method]["properties"]["params"]["$ref"]
            name = asked.rpartition("/")[2].removesuffix("Params") + "Response"
            faults += self._faults(name, None, json.dumps(result))
        return faults
