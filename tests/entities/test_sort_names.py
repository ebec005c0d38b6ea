from models.entities.sort_names import build_sort_name


def test_people_sort_by_surname_and_saints_by_name():
    expected = [
        "Mr. Banks",
        "Cook, Elizabeth",
        "Captain James Cook",
        "M. le général de Gaulle",
        "King George III",
        "Saint Maria Magdalena",
        "John Smith Jr.",
        "Anna Stuart-Adams",
        "Émile Zola",
    ]
    assert sorted(expected, key=lambda name: build_sort_name("PER", name)) == expected


def test_other_names_keep_their_word_order():
    assert build_sort_name("LOC", "Cape Town") < build_sort_name("LOC", "New Amsterdam")
