import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.entities.resolution import compute_entity_keys, select_preferred_name
from models.entities.spans import ENTITY_TYPES


def get_entity_identity(type, text, volume, other_names=()):
    key = compute_entity_keys([(type, name) for name in (text, *other_names)])[type, text]
    return key.text, key.is_local and volume


@pytest.mark.parametrize(
    ("type", "first", "second"),
    [
        ("PER", "James Cook", "JAMES COOK"),
        ("PER", "James Cook", "Capt. James Cook"),
        ("PER", "James Cook", "Mr. James Cook's"),
        ("PER", "James Cook", "Jarnes Cook"),
        ("PER", "James Cook", "Cook, James"),
        ("PER", "James Cook", "James Cook, Esq."),
        ("PER", "Joseph Banks", "Sir Joſeph Banks"),
        ("PER", "Joseph Banks", "Jofeph Banks"),
        ("PER", "William Penn", "Wm. Penn"),
        ("PER", "William Penn", "Wllliam Penn"),
        ("PER", "Karl Müller", "Herr Carl Mueller"),
        ("PER", "Jules Ferry", "M. Jules Ferry, ministre de l'instruction"),
        ("PER", "Otto von Bismarck", "Reichskanzler Fürst Otto v. Bismarck"),
        ("PER", "Napoleon", "NAPOLÉON"),
        ("PER", "Louis XIV", "roi Louis XIV."),
        ("LOC", "New York", "NEW-YORK"),
        ("LOC", "St. Petersburg", "Saint Petersburg"),
        ("LOC", "London", "Loudon"),
        ("ORG", "the East India Company", "East-India Co."),
    ],
)
def test_name_variants_match_across_volumes(type, first, second):
    assert get_entity_identity(type, first, "a") == get_entity_identity(type, second, "b")


@pytest.mark.parametrize(
    ("type", "first", "second"),
    [
        ("PER", "John Smith", "Jane Smith"),
        ("PER", "John Smith", "Mrs. John Smith"),
        ("PER", "John Smith", "John Smith, Jr."),
        ("PER", "John Adams", "John Quincy Adams"),
        ("PER", "Louis Michel", "Louise Michel"),
        ("PER", "Francis Burney", "Frances Burney"),
        ("PER", "Daniel Martin", "Danielle Martin"),
        ("PER", "Louis XIV", "Louis XVI"),
        ("PER", "George II", "George III"),
        ("PER", "Mr. Bennet", "Mrs. Bennet"),
        ("PER", "Mrs. Bennet", "Miss Bennet"),
        ("PER", "Mr. Bennet", "Elizabeth Bennet"),
        ("PER", "King George", "Lloyd George"),
        ("PER", "King John", "Sir John"),
        ("PER", "Aunt Reed", "John Reed"),
        ("PER", "Paul", "Saint Paul"),
        ("PER", "J. Smith", "W. Smith"),
        ("LOC", "Hamburg", "Homburg"),
        ("LOC", "Austria", "Australia"),
        ("LOC", "York", "New York"),
        ("LOC", "Bern", "Bem"),
    ],
)
def test_different_names_do_not_match_within_volume(type, first, second):
    assert get_entity_identity(type, first, "a", [second]) != get_entity_identity(
        type, second, "a", [first]
    )


@pytest.mark.parametrize(
    "name",
    ["Mr. Darcy", "Smith", "John", "Emma", "Aunt Polly", "Lord", "J. Banks", "the Duke of York"],
)
def test_ambiguous_name_does_not_match_across_volumes(name):
    assert get_entity_identity("PER", name, "a") != get_entity_identity("PER", name, "b")


@pytest.mark.parametrize("short", ["Cook", "Captain Cook", "Mr. Cook", "J. Cook"])
def test_surname_matches_full_name_only_if_unambiguous(short):
    james = get_entity_identity("PER", "James Cook", "b")
    assert get_entity_identity("PER", short, "a", ["James Cook"]) == james
    assert get_entity_identity("PER", short, "a", ["James Cook", "John Cook"]) != james


def test_german_genitive_matches_location():
    assert get_entity_identity("LOC", "Frankreichs", "a", ["Frankreich"]) == get_entity_identity(
        "LOC", "Frankreich", "b"
    )


def test_preferred_name_is_full_and_mixed_case():
    assert (
        select_preferred_name("PER", {"Cook": 9, "JAMES COOK": 3, "James Cook": 1}) == "James Cook"
    )


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.tuples(st.sampled_from(ENTITY_TYPES), st.text("Mr.,' sdeJ’ſ\u0301-1", max_size=9)))
)
def test_entity_keys_are_independent_of_input_order(variants):
    keys = compute_entity_keys(variants)
    assert keys.keys() == set(variants)
    assert keys == compute_entity_keys(variants[::-1])
