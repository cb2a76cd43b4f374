"""A Griffe extension for the API reference: a Collection's methods are verbs that are wrapped at import."""

import griffe


class Verbs(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        pkg.set_member("dedupe", griffe.Alias("dedupe", "simsearch.collection.dedupe.dedupe_table"))
        api = pkg["collection.api"]
        collection = api["Collection"]
        for name, member in list(collection.attributes.items()):
            if name not in api.imports:
                continue
            verb = api[name]
            parameters = list(verb.parameters)[1:]  # without the session or the store
            returns = verb.returns
            if name == "build":
                parameters = list(verb.parameters)
                returns = "Collection"
            method = griffe.Function(
                name,
                parameters=griffe.Parameters(*parameters),
                returns=returns,
                docstring=verb.docstring,
                lineno=member.lineno,
            )
            collection.set_member(name, method)
