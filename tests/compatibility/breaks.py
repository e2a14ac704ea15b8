"""Finds what would break a program that was written against an earlier interface. Additions are allowed."""

import json
import math

UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
ANY = "any"


def command_breaks(old, new):
    for command, parameters, now in (yield from _shared("the command", old, new)):
        for name, was, parameter in (yield from _shared(f"{command}:", parameters, now)):
            for trait in ("flag", "repeats", "variable"):
                if was.get(trait) != parameter.get(trait) and (trait in was or trait == "flag"):
                    yield f"{command}: {name} has changed in '{trait}'"
            if "choices" in parameter:
                gone = set(was.get("choices", ["any value"])) - set(parameter["choices"])
                yield from (f"{command}: {name} no longer takes {choice}" for choice in sorted(gone))
        yield from _newly_required(f"{command}:", parameters, now)


def openapi_breaks(old, new):
    requests, replies = Comparison(old, new, is_request=True), Comparison(old, new, is_request=False)
    for name, was, now in (yield from _shared("the security scheme", old["securitySchemes"], new["securitySchemes"])):
        if was != now:
            yield f"the security scheme {name} has changed"
    for where, was, now in (yield from _shared("the operation", _operations(old), _operations(new))):
        if was["operationId"] != now["operationId"]:
            yield f"{where}: the operationId {was['operationId']} is gone"
        if now["security"] and {} not in now["security"]:
            for way in was["security"] or [{}]:
                if way not in now["security"]:
                    yield f"{where}: access with {' and '.join(way) or 'no credential'} is gone"
        yield from _request_breaks(where, was, now, requests)
        for status, reply, today in (yield from _shared(f"{where}: the status", was["responses"], now["responses"])):
            yield from _content_breaks(f"{where}: reply {status}", reply, today, replies)


def _operations(document):
    return {f"{verb.upper()} {path}": one for path, item in document["paths"].items() for verb, one in item.items()}


def _shared(what, old, new):
    """Yields a break for each name that is gone, and returns the other names with their old and new values."""
    yield from (f"{what} {name} is gone" for name in old if name not in new)
    return [(name, old[name], new[name]) for name in old if name in new]


def _newly_required(what, old, new):
    for name, parameter in new.items():
        if parameter.get("required") and not old.get(name, {}).get("required"):
            yield f"{what} {name} is now required"


def _request_breaks(where, was, now, comparison):
    old, new = (
        {f"{each['in']} parameter {each['name']}": each for each in operation.get("parameters", ())}
        | ({"body": operation["requestBody"]} if "requestBody" in operation else {})
        for operation in (was, now)
    )
    yield from _newly_required(f"{where}:", old, new)
    for name, before, after in (yield from _shared(f"{where}:", old, new)):
        if name == "body":
            yield from _content_breaks(f"{where}: body", before, after, comparison)
        else:
            yield from comparison.breaks(f"{where}: {name}", before["schema"], after["schema"])


def _content_breaks(where, old, new, comparison):
    for _, was, now in (yield from _shared(f"{where} as", old.get("content", {}), new.get("content", {}))):
        yield from comparison.breaks(where, was.get("schema", {}), now.get("schema", {}))


class Comparison:
    """Compares schemas by structure. Each pair is compared once, which also ends recursion."""

    def __init__(self, old, new, is_request):
        self.old, self.new, self.is_request = old["schemas"], new["schemas"], is_request
        self.seen = set()

    def breaks(self, where, old, new):
        if (pair := json.dumps([old, new])) in self.seen:
            return
        self.seen.add(pair)
        before, after = _variants(old, self.old), _variants(new, self.new)
        old_types, new_types = ({variant["type"] for variant in each} for each in (before, after))
        if ANY in (new_types if self.is_request else old_types):
            return
        if not self.is_request:
            # A reply has such a variant only where the client itself stored one, which no earlier program did.
            unasked = {variant["type"] for variant in after if not variant.get("x-only-as-stored")}
            added = [kind for kind in sorted(unasked) if not _types_holding(kind) & old_types]
            yield from (f"{where} may now be {kind}" for kind in added)
        for was in before:
            kinds = _types_holding(was["type"]) if self.is_request else {was["type"]}
            if not (candidates := [variant for variant in after if variant["type"] in kinds]):
                if self.is_request or was["type"] != "null":
                    yield f"{where} is no longer {was['type']}"
                continue
            if self.is_request:
                yield from _limit_breaks(where, was, candidates)
            if was["type"] == "object":
                yield from self._object_breaks(where, was, self._successors(was, before, candidates))
            elif was["type"] == "array":
                yield from self.breaks(f"{where}[]", was.get("items", {}), _union(candidates, "items"))
            elif all("enum" in each for each in candidates) and (self.is_request or "enum" in was):
                kept = [value for each in candidates for value in each["enum"]]
                gone = [value for value in was.get("enum", ["any value"]) if value not in kept]
                yield from (f"{where} has lost the value {value}" for value in gone)

    def _successors(self, was, before, candidates):
        """The new shapes that stand for an old one: those with its tags that resemble no other old shape more."""
        siblings = [variant for variant in before if variant["type"] == "object"]
        if len(siblings) == len(candidates) == 1:
            return candidates
        tagged = [each for each in candidates if self._likeness(was, each) >= 0]
        closest = [
            each for each in tagged if self._likeness(was, each) == max(self._likeness(one, each) for one in siblings)
        ]
        successors = closest or sorted(tagged, key=lambda each: self._likeness(was, each))[-1:]
        whole = [each for each in successors if self.is_request and self._takes_all_of(was, each)]
        return whole or successors

    def _likeness(self, was, now):
        """The share of field names that two shapes have in common, or -1 if a tag tells them apart."""
        old_tags, new_tags = _tags(was, self.old), _tags(now, self.new)
        if any(not old_tags[name] & new_tags[name] for name in old_tags.keys() & new_tags.keys()):
            return -1
        old, new = _fields(was).keys(), _fields(now).keys()
        return len(old & new) / len(old | new) if old | new else 1

    def _takes_all_of(self, was, now):
        old_tags = _tags(was, self.old)
        keeps_tags = all(old_tags.get(name, values) <= values for name, values in _tags(now, self.new).items())
        return keeps_tags and _fields(was).keys() <= _fields(now).keys() and _required(now) <= _required(was)

    def _object_breaks(self, where, was, successors):
        if not successors:
            yield f"{where} has lost the shape with {_tags(was, self.old)}"
            return
        for name, field in _fields(was).items():
            if holders := [_fields(each) for each in successors if name in _fields(each)]:
                yield from self.breaks(f"{where}.{name}", field, _union(holders, name))
            else:
                yield f"{where}.{name} is gone"
        if self.is_request:
            added = set().union(*map(_required, successors)) - _required(was)
            yield from (f"{where}.{name} is now required" for name in sorted(added))
        else:
            lost = _required(was) - set.intersection(*map(_required, successors))
            yield from (f"{where}.{name} is no longer always there" for name in sorted(lost))


def _variants(schema, components):
    """A schema as a list of alternatives, each with one type and with no reference or union at its top."""
    schema = dict(schema) if isinstance(schema, dict) else {}
    if reference := schema.pop("$ref", None):
        return _variants(_merged(components[reference.rpartition("/")[2]], schema), components)
    if choices := schema.pop("anyOf", None) or schema.pop("oneOf", None):
        found = [variant for choice in choices for variant in _variants(choice, components)]
        return [variant for each in found for variant in _variants(_merged(each, schema), components)]
    if parts := schema.pop("allOf", None):
        rest = schema | {"allOf": parts[1:]}
        return _variants({"anyOf": [_merged(each, rest) for each in _variants(parts[0], components)]}, components)
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    kinds = schema.get("type", ANY)
    return [schema | {"type": kind} for kind in ([kinds] if isinstance(kinds, str) else kinds)]


def _merged(one, other):
    joined = {"properties": one.get("properties", {}) | other.get("properties", {})}
    return one | other | joined | {"required": sorted(_required(one) | _required(other))}


def _fields(shape):
    """A shape's fields by name. The values of a map are the field `*`."""
    values = [*shape.get("patternProperties", {}).values(), shape.get("additionalProperties", False)][0]
    return shape.get("properties", {}) | ({} if values is False else {"*": values})


def _required(shape):
    return set(shape.get("required", ()))


def _tags(shape, components):
    """The values of each field that has only a fixed few, by which the shapes of a union can be told apart."""
    fields = {name: _variants(field, components) for name, field in _fields(shape).items()}
    return {
        name: {value for variant in variants for value in variant["enum"]}
        for name, variants in fields.items()
        if all("enum" in variant for variant in variants)
    }


def _union(holders, name):
    schemas = [holder.get(name, {}) for holder in holders]
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _types_holding(kind):
    return {kind, "number"} if kind == "integer" else {kind}


def _limit_breaks(where, was, candidates):
    if lengths := [len(value) for value in was.get("enum", ()) if isinstance(value, str)]:
        was = {"minLength": min(lengths), "maxLength": max(lengths)} | was
    for limits, sign in ((UPPER_LIMITS, 1), (LOWER_LIMITS, -1)):
        for limit in limits:
            if all(
                sign * each.get(limit, sign * math.inf) < sign * was.get(limit, sign * math.inf) for each in candidates
            ):
                yield f"{where} has a tighter {limit}"
