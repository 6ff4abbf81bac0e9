"""Loading recipes, and layering them: CarPrice's, then a preset, the user's and the flags."""

import re
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from carclust.errors import InputError, UsageError, suggest
from carclust.features.parse.headers import Headers
from carclust.features.recipe.schema import Recipe, Rule
from carclust.observer import Observer
from carclust.settings import ColumnFlags, Reading, Scaling, Training, validated

PRESETS = ("classic", "paper")
MAX_RECIPE_BYTES = 20_000_000
_CARPRICE_COLUMNS = ("CarName", "carlength", "cylindernumber")

T = TypeVar("T", bound=msgspec.Struct)


def load_recipe(path: Path | str) -> Recipe:
    """Read and check a TOML recipe."""
    try:
        with Path(path).open("rb") as file:
            raw = file.read(MAX_RECIPE_BYTES + 1)
        if len(raw) > MAX_RECIPE_BYTES:
            raise InputError(f"{path} is too large for a recipe. Give a TOML file under 20 MB.")
        data = tomllib.loads(raw.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the recipe {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"The recipe {path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The recipe {path} is not valid TOML: {error}.") from None
    return _checked(data, str(path))


def load_preset(name: str) -> Recipe:
    """One of the recipes that `--preset` names."""
    if name.lower() not in PRESETS:
        raise UsageError(f"Unknown preset {name!r}; choose {' or '.join(PRESETS)}.")
    return _shipped(name.lower())


def _shipped(name: str) -> Recipe:
    text = (files("carclust") / "recipes" / f"{name}.toml").read_text("utf-8")
    return _checked(tomllib.loads(text), name)


def _checked(data: dict[str, Any], origin: str) -> Recipe:
    """Check each table by itself, so that a message can name it and suggest the nearest key."""
    sections: dict[str, Any] = {"reading": Reading, "scaling": Scaling, "training": Training}
    for key in data:
        for section, kind in sections.items():
            if key in kind.__struct_fields__:
                raise InputError(f"In {origin}: {key!r} belongs under a [{section}] line.")
    checked: dict[str, Any] = {
        section: validated(kind, data[section], InputError, f"In [{section}] of {origin}: ")
        for section, kind in sections.items()
        if isinstance(data.get(section), dict)
    }
    for name, rule in data["columns"].items() if isinstance(data.get("columns"), dict) else ():
        if not isinstance(rule, dict):
            raise InputError(f"In {origin}: put the settings of {name!r} under [columns.{name}].")
        validated(Rule, rule, InputError, f"In [columns.{name}] of {origin}: ")
    recipe = validated(Recipe, data, InputError, f"In {origin}: ")
    training = {key: getattr(checked["training"], key) for key in recipe.training}
    return replace(recipe, training=training)


def resolve_recipe(
    user: Recipe | None,
    preset: str | None,
    flags: ColumnFlags,
    reading: Reading,
    columns: list[str],
    observer: Observer,
) -> Recipe:
    """One self-contained recipe for a table, with its columns named as the table names them."""
    layers = [load_preset(preset) if preset else Recipe(), user or Recipe()]
    headers, recipe = Headers(columns), Recipe()
    if layers[1].carprice is not False and all(map(headers.find, _CARPRICE_COLUMNS)):
        observer.note(
            "Using the CarPrice recipe, since the table has its columns. "
            "A recipe with `carprice = false` switches it off."
        )
        plain = (layers[1].scaling.style or layers[0].scaling.style) == "minmax"
        recipe = _carprice(headers, weighted=not plain)
    for layer in layers:
        recipe = _layered(recipe, layer, headers, "The recipe")
    for option, layer in _flag_layers(flags, headers):
        if layer != Recipe():
            recipe = _layered(recipe, layer, headers, option)
    labels = [name for name, rule in recipe.columns.items() if rule.role == "label"]
    if len(labels) > 1:
        raise InputError(f"The recipe makes both {labels[0]!r} and {labels[1]!r} the label.")
    _refuse_two_uses(recipe, labels)
    kept_apart = [*labels, *filter(None, (recipe.known, recipe.volume))]
    recipe = _without_derived_from(recipe, kept_apart)
    if recipe.within and recipe.within not in (*columns, *recipe.columns):
        raise InputError(f"Cannot compare within {recipe.within!r}: its source is left out.")
    return replace(recipe, carprice=False, reading=_overlaid(recipe.reading, reading))


def _refuse_two_uses(recipe: Recipe, labels: list[str]) -> None:
    uses = dict.fromkeys(labels, "label")
    for use in ("known", "volume", "within"):
        if (name := getattr(recipe, use)) and uses.setdefault(name, use) != use:
            raise UsageError(f"--{uses[name]} and --{use} both name {name!r}. Give it one role.")


def _carprice(headers: Headers, weighted: bool) -> Recipe:
    """The shipped recipe, for the columns that the table has. Its own CarBrand stays its own."""
    shipped = _shipped("carprice")
    rules = {
        name: rule if weighted else replace(rule, weight=None)
        for name, rule in shipped.columns.items()
        if headers.find(rule.source or name) and not (rule.source and headers.find(name))
    }
    sources = {rule.source for rule in rules.values()}
    rules = {n: r if n in sources else replace(r, feature=None) for n, r in rules.items()}
    shipped = replace(shipped, columns=rules, scaling=shipped.scaling if weighted else Scaling())
    return _layered(Recipe(), shipped, headers, "The CarPrice recipe")


def _flag_layers(flags: ColumnFlags, headers: Headers) -> list[tuple[str, Recipe]]:
    """Each option as a small recipe, so that a message can name the option."""

    def listed(names: tuple[str, ...]) -> list[str]:
        """`a,b` is two columns, unless the table has one of that name."""
        return [n for name in names for n in ([name] if headers.find(name) else name.split(","))]

    label = [flags.label] if flags.label else []
    by_option: dict[str, dict[str, Rule]] = {
        "--ignore": dict.fromkeys(listed(flags.ignore), Rule(role="ignored")),
        "--number": dict.fromkeys(listed(flags.number), Rule(role="number", feature=True)),
        "--category": dict.fromkeys(listed(flags.category), Rule(role="category", feature=True)),
        "--text": dict.fromkeys(listed(flags.text), Rule(role="text", feature=True)),
        "--label": dict.fromkeys(label, Rule(role="label")),
    }
    given: dict[str, str] = {}
    for option, names in by_option.items():
        for name in names:
            earlier = given.setdefault(name.strip().casefold(), option)
            if earlier != option and (earlier, option) != ("--ignore", "--label"):
                raise UsageError(f"{earlier} and {option} both name {name!r}. Give it one role.")
    by_option["--weight"] = {name: Rule(weight=weight) for name, weight in flags.weight.items()}
    by_option["--missing"] = {name: Rule(missing=cells) for name, cells in flags.missing.items()}
    layers = [(option, Recipe(columns=rules)) for option, rules in by_option.items()]
    return [
        *layers,
        ("--image-shape", Recipe(image_shape=flags.image_shape)),
        ("--volume", Recipe(volume=flags.volume)),
        ("--within", Recipe(within=flags.within)),
        ("--known", Recipe(known=flags.known)),
        ("--language-model", Recipe(language_model=flags.language_model)),
    ]


def _layered(below: Recipe, above: Recipe, headers: Headers, origin: str) -> Recipe:
    rules, dropped = dict(below.columns), []
    derived = [name for name, rule in (rules | above.columns).items() if rule.source]
    derived += [name for name, rule in rules.items() if rule.source and name not in derived]
    known = Headers(derived + headers.columns)
    if any(rule.role == "label" for rule in above.columns.values()):
        rules = {
            n: replace(r, role="ignored") if r.role == "label" else r for n, r in rules.items()
        }
    for typed, rule in above.columns.items():
        name = _part_named(typed, known) or _named(typed, known, origin)
        if rule.source:
            if headers.find(name):
                raise InputError(f"{origin} derives {name!r}, but the table has such a column.")
            rule = replace(rule, source=_named(rule.source, headers, origin))
        old = rules.get(name, Rule())
        if rule.role == "ignored" and old.role != "ignored":
            dropped.append(name)
        rules[name] = _merged(old, rule, f"{origin}, column {name!r}")
    kept = _without_derived_from(Recipe(columns=rules), dropped).columns

    def column(key: str, among: Headers = headers) -> str | None:
        typed: str | None = getattr(above, key)
        return getattr(below, key) if typed is None else typed and _named(typed, among, origin)

    return Recipe(
        name_column=column("name_column"),
        volume=column("volume"),
        within=column("within", known),
        known=column("known"),
        language_model=above.language_model or below.language_model,
        image_shape=above.image_shape or below.image_shape,
        reading=_overlaid(below.reading, above.reading),
        scaling=_overlaid(below.scaling, above.scaling),
        training=below.training | above.training,
        columns={n: r for n, r in rules.items() if n in kept or n not in below.columns},
    )


def _merged(old: Rule, new: Rule, origin: str) -> Rule:
    if new.role and new.split is None:
        old = replace(old, split=None)
    if new.role in ("number", "text"):
        old = replace(old, bins=(), order=())
    try:
        rule = _overlaid(old, new)
    except ValueError as error:
        raise InputError(f"{origin}: {error}.") from None
    missing = tuple(dict.fromkeys(old.missing + new.missing))
    return replace(rule, missing=missing, aliases=old.aliases | new.aliases)


def _without_derived_from(recipe: Recipe, sources: list[str]) -> Recipe:
    rules = {name: rule for name, rule in recipe.columns.items() if rule.source not in sources}
    return replace(recipe, columns=rules)


def _part_named(name: str, headers: Headers) -> str | None:
    """`Size (2)` and `Extras: GPS` may be parts of a column. The plan will tell if they are."""
    if headers.find(name):
        return None
    starts = (name[: gap.start()] for gap in re.finditer(r": | \(", name))
    return name.strip() if any(map(headers.find, starts)) else None


def _named(name: str, headers: Headers, origin: str) -> str:
    if found := headers.find(name):
        return found
    hint = suggest(name, headers.columns) or f" It starts with {', '.join(headers.columns[:8])}."
    raise InputError(f"{origin} names the column {name!r}, which the table does not have.{hint}")


def _overlaid(below: T, above: T) -> T:
    """`below` with the fields that `above` sets."""
    changes = {name: getattr(above, name) for name in msgspec.to_builtins(above)}
    return type(below)(**(msgspec.structs.asdict(below) | changes))
