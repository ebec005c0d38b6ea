"""Specifications of the synthetic pages to generate from a training set, by class name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from PIL import Image

from workers.training.classifier import augmentation

_FULL_SCALE_PAGE_COUNT = 200
"""Training sets with fewer pages get proportionally fewer composed pages."""


@dataclass(frozen=True)
class AugmentationSpec:
    label: str
    count: int
    source_classes: tuple[str, ...]
    """The class of each image argument of `compose`."""
    compose: Callable[..., Image.Image] | None = None
    restyle_probability: float = 0.4
    """The probability of applying `restyle_page` to the composed page."""

    def generate_page(self, sources: Sequence[Image.Image], random: Random) -> Image.Image:
        page = self.compose(*sources, random=random) if self.compose else sources[0]
        return (
            augmentation.restyle_page(page, random)
            if random.random() < self.restyle_probability
            else page
        )


def _build_paste_spec(
    label: str, count: int, page_class: str, picture_class: str, min_area: float, max_area: float
) -> AugmentationSpec:
    paste = partial(augmentation.paste_picture, area_range=(min_area, max_area))
    return AugmentationSpec(label, count, (page_class, picture_class), paste)


_COMPOSITION_SPECS = (
    _build_paste_spec("text-with-miniature", 300, "text", "miniature", 0.02, 0.2),
    _build_paste_spec("miniature-and-text", 150, "text", "miniature", 0.35, 0.55),
    _build_paste_spec("miniature", 70, "white-page", "miniature", 0.35, 0.7),
    _build_paste_spec("text", 60, "text", "illustration", 0.02, 0.3),
    _build_paste_spec("text", 40, "text", "photograph", 0.02, 0.3),
    # Text pasted on text stops the model from treating paste edges as evidence of a picture.
    _build_paste_spec("text", 100, "text", "text", 0.02, 0.4),
    # Embroidered and painted covers have figures on them.
    AugmentationSpec(
        "binding",
        60,
        ("binding", "miniature"),
        partial(augmentation.paste_picture, area_range=(0.25, 0.6)),
        0.6,
    ),
    AugmentationSpec("binding", 35, ("binding",), augmentation.synthesize_plain_cover, 0),
    *(
        recipe
        for blank in ("white-page", "blank")
        for recipe in (
            AugmentationSpec("text", 60, ("text", blank), augmentation.erase_lower_text),
            AugmentationSpec(blank, 50, (blank, "text"), augmentation.add_show_through, 1),
            AugmentationSpec(blank, 70, (blank,), augmentation.synthesize_blank_page, 0),
            AugmentationSpec("binding", 35, (blank,), augmentation.synthesize_plain_cover, 0),
        )
    ),
    AugmentationSpec("letter", 500, ("letter",), augmentation.simulate_photocopy, 0),
    AugmentationSpec("email", 400, ("email",), augmentation.simulate_photocopy, 0),
    *(
        AugmentationSpec(label, 60, (label,), augmentation.simulate_photocopy, 0)
        for label in ("advertisement", "invoice", "news_article", "scientific_publication")
    ),
    AugmentationSpec("text", 70, ("text", "binding"), augmentation.add_painted_border, 0.2),
    *(
        AugmentationSpec(label, 25, (label, "binding"), augmentation.add_painted_border, 0.2)
        for label in ("calendar", "text-with-miniature", "miniature-and-text", "miniature")
    ),
)


def select_augmentation_specs(pages_by_class: dict[str, int]) -> list[AugmentationSpec]:
    """Return a restyling spec for each class, and the composition specs whose classes exist."""
    restyle_specs = [
        AugmentationSpec(
            label, min(4 * count, 110 + count // 6, 300), (label,), restyle_probability=1
        )
        for label, count in sorted(pages_by_class.items())
    ]
    scale = min(1, sum(pages_by_class.values()) / _FULL_SCALE_PAGE_COUNT)
    return restyle_specs + [
        AugmentationSpec(
            spec.label,
            round(spec.count * scale),
            spec.source_classes,
            spec.compose,
            spec.restyle_probability,
        )
        for spec in _COMPOSITION_SPECS
        if {spec.label, *spec.source_classes} <= pages_by_class.keys()
    ]
