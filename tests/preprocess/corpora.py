"""Pages as the chain leaves them, and pages in several languages about known subjects."""

import numpy as np
import pandas as pd
import pyarrow as pa

from mvlib.preprocess.corpus import Corpus
from tests.blocks import pages_from_table

SUBJECTS = "cooking", "sport", "music"
# For each language: a sentence with two gaps, and the words of each subject.
LANGUAGES = {
    "en": (
        "The {} is not what they had with the {}.",
        "bread butter oven flour cheese soup onion sugar",
        "football stadium referee coach league goalkeeper trophy penalty",
        "violin orchestra melody choir trumpet concert singer rhythm",
    ),
    "de": (
        "Der {} ist nicht das, was sie mit dem {} hatten.",
        "Brot Kuchen Ofen Mehl Käse Suppe Zwiebel Zucker",
        "Fußball Mannschaft Schiedsrichter Trainer Spieler Torwart Pokal Elfmeter",
        "Geige Orchester Lied Chor Trompete Konzert Sänger Klavier",
    ),
    "pl": (
        "Ten {} nie jest tym, czego oni chcieli od {}.",
        "chleb masło piekarnik mąka ser zupa cebula cukier",
        "piłka boisko sędzia trener drużyna bramkarz puchar zawodnik",
        "skrzypce orkiestra melodia chór trąbka koncert piosenka fortepian",
    ),
    "zh": (
        "我们的{}和他们的{}。",
        "面包 黄油 烤箱 面粉 奶酪 厨房 洋葱 蛋糕",
        "足球 球场 裁判 教练 联赛 球员 冠军 比赛",
        "小提琴 乐团 旋律 合唱 钢琴 演奏 歌手 节奏",
    ),
}


def words_in(language, subject):
    return LANGUAGES[language][1 + SUBJECTS.index(subject)].split()


def multilingual_pages(seed=0, **n_pages):
    """Keywords give each language's number of pages. `truth` is a page's language."""
    rng, rows = np.random.default_rng(seed), []
    for language, count in n_pages.items():
        for number in range(count):
            subject = SUBJECTS[number % len(SUBJECTS)]
            words = rng.choice(words_in(language, subject), (5, 2))
            text = " ".join(LANGUAGES[language][0].format(*pair) for pair in words)
            rows.append((f"{language}-{seed}-{number}", text, subject, language))
    return pd.DataFrame(rows, columns=["id", "text", "label", "truth"])


def training(table, columns=()):
    return Corpus(pages_from_table(pd.DataFrame(table), columns)).training(columns)


def collected(shards):
    """Return blocks of pages as a DataFrame by id, without the prefix of mvlib's own columns."""
    pages = pa.concat_tables(shards.collect(lambda block: block)).to_pandas().set_index("id")
    return pages.rename(columns=lambda name: name.removeprefix("mvlib:")).sort_index()


def cleaned(texts, **columns):
    """Return these texts' pages after the chain, in their order."""
    ids = columns.pop("id", [f"{number:05}" for number in range(len(texts))])
    return collected(training({"id": ids, "text": texts, **columns}).cleaned).loc[ids]
