"""Words whose full stop the PTB tokenizer keeps, found by running it on candidate words."""


def _any_of(words: str) -> str:
    return "|".join(sorted(words.replace(".", r"\.").split(), key=len, reverse=True))


def _any_case(words: str) -> str:
    return f"(?i:{_any_of(words)})"


def _capitalised(words: str) -> str:
    return "|".join(f"{word[0]}{_any_case(word[1:])}" if word[1:] else word for word in words.split())


# Months, days, states and company suffixes, which may also end a sentence.
CLOSING = "|".join(
    [
        _any_case(
            """al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec
            ed.d esq est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn
            mo mon mont neb nev nov oct okla penn ph.d plc rd rt sep sept seq sq sr sys tel tenn thu thurs
            tue tues univ va vt wed wis wisc wyo"""
        ),
        _capitalised("Ark Az Del Ill La Mass Miss Ore Pa Tex Wash"),
        "(?i:pp?t)[ey][sS]?",
    ]
)

# Titles and the like, which stand before a name.
OPENING = "|".join(
    [
        _any_case(
            """adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs
            elec ens ft gen gov govs hon insp invt jos lieut lt maj messrs mlle mme mr mrs ms msgr mt natl
            pfc ph pres prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas vs wm"""
        ),
        "[mM][ft][gG]",
    ]
)

BEFORE_A_NUMBER = _any_case("art ca fig figs no nos op pp prop")

# After a lone letter and a full stop, one of these shows that a sentence ended: "plan B. The".
SENTENCE_STARTS = _capitalised(
    """A About According Additionally After An As At But Earlier He Her Here However If In It Last Many More
    Mr. Ms. Now Once One Other Our She Since So Some Such That The Their Then There These They This We What
    When While Yet You"""
)
