"""Pairs that say the same thing count no error, and pairs that differ in meaning count some."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robustmix import text
from robustmix.errors import InputError
from robustmix.scoring import score
from robustmix.scoring.scorer import Scorer

# Each line is "reference | output". Every pair is also tried the other way round.
SAME = {
    "en": """
        TWENTY FIVE MEN | 25 men.
        IN NINETEEN OH FIVE | In 1905,
        one thousand nine hundred and five | 1905
        FOUR TWO OH ONE | 4201
        a hundred and twelve thousand | 112,000
        MISTER SMITH'S TWENTY FIRST | Mr. Smith’s 21st
        five dollars and fifty cents | $5.50
        three point one four per cent | 3.14%
        the nineteen sixties | the 1960s
        at seven thirty or eight o'clock | at 7:30 or 8:00
        two point five million dollars or fifty cents | $2.5 million or $0.50
        [noise] it's r and d <unk> of the nineteen twenties | It´s R&D of the 1920's
        three and a half miles | 3½ miles
        one and a half percent | 1½%
        three quarters of it | 3/4 of it
        minus five degrees | -5°
        five to ten men | 5-10 men
        two euros | 2 €
        on may fourth | On May 4.
        on the fourth of may | on 4 May
        on May 4th | on May 4
        it 's late and we don 't know | It's late, and we don't know.
        we do n't know | we don't know
        I DO NOT THINK HE IS HERE | I don't think he's here.
        it is what it's worth | it's what it is worth
        we cannot and we are going to stop | We can't, and we're gonna stop.
        the colour of my neighbour's cheque | The color of my neighbor's check.
        OK, um, at 3:30 p.m. | Okay, at 3.30 PM.
        at nine a m | at 9am
        so uh we erm left | So, hmm, we left.
        mm hmm | Mhm.
        five millimetres | 5 mm
        saint john's cafe | St. John's Café
        close the door | [MUSIC PLAYING] Close the door.
        ring the bell | (dog barking) Ring the bell.</s>
        ring the bell | <|en|><|0.00|> ♪ Ring the bell. ♪ *sighs* {breath} ++NOISE++ [BLANK_AUDIO]
        and so we left | and so (laughter) we left
        the(2) end | the end
        the king who was old slept | The king (who was old) slept.
        in the morning he left | (In the morning) he left.
        he left she stayed | He left. (She stayed.)
        AS HE SAID THE END CAME | (AS HE SAID) THE END CAME
        we sell fruit apples and pears here | We sell fruit (apples and pears) here.
    """,
    "zh": """
        今天 下午 我们 去 公园 散步 | 今天下午我们去公园散步。
        外面下雨了请带雨伞 | 外面下雨了，請帶雨傘。
        二零二四年有两百人 | 2024年有200人
        增长了百分之三点五 | 增长了3.5%
        一万两千元 | 12,000元
        你好 | （音乐）你好【掌声】
    """,
    "ja": """
        千円 | 1,000円
        今日 は 晴れ です | 今日は、晴れです。
        カメラを三台 | ｶﾒﾗを３台
        五十パーセント | 50％
        そうですね | そうですね（笑）
    """,
    "th": """
        วันนี้ อากาศ ดี | วันนี้อากาศดี
        ยี่สิบเอ็ดบาท | ๒๑ บาท
        น้ำแข็ง | นํ้าเเข็ง
    """,
    "tr": """
        ışık istanbul'da | IŞIK İSTANBUL'DA
        istanbulda | İstanbul’da
        yüzde yirmi beş | %25
        saat üçte | Saat 3'te
        bin lira | 1.000 ₺
    """,
    "ar": """
        شَرِبَ الطِّفْلُ الحَلِيبَ | شرب الطفل الحليب
        البيت كبيـــر | البيت كبير
        أين أنت؟ | اين انت
        ثلاثة كتب | ٣ كتب
    """,
    "hi": """
        मैं ज़रूर आऊँगा। | मैं जरूर आऊंगा
        हिन्दी | हिंदी
        पच्चीस लोग | २५ लोग
        एक लाख | 1,00,000
    """,
    "de": """
        die straße | DIE STRASSE
        am dritten mai | am 3. Mai
        zwei euro | 2 €
        ein euro fünfzig | 1,50 €
        tausend komma fünf | 1.000,5
        neunzehnhundertvierundachtzig | 1984
        eine frau | 1 Frau
        dreieinhalb prozent | 3½ %
        es waren drei dann vier | Es waren 3. Dann 4.
        guten tag | (Musik) Guten Tag!
    """,
    "fi": """
        kymmenentuhatta ja kolme pilkku viisi prosenttia | 10 000 ja 3,5 %
        kolmas toukokuuta | 3. toukokuuta
        kolmessa talossa | 3:ssa talossa
        kahden euron | 2 euron
        HYVÄÄ YÖTÄ | Hyvää yötä!
    """,
    "ko": "사과 세 개 | 사과 3개 \n 오십 퍼센트 | 50%",
    "el": "Ο δρόμος είναι καλός | Ο ΔΡΟΜΟΣ ΕΙΝΑΙ ΚΑΛΟΣ \n τρεις μέρες | 3 μέρες",
    "ru": "ещё две кни́ги | Еще 2 книги. \n пять процентов | 5% \n третий день | 3-й день",
    "fa": "می‌روم | می روم \n كتاب علي | کتاب علی \n سه | ۳",
    "he": "שָׁלוֹם | שלום \n ג׳ירפה | ג'ירפה",
    "fr": "l' homme au cœur | L’homme au coeur \n le premier mai | le 1er mai \n septante | 70",
    "it": "due per cento | 2% \n perché l' acqua | Perchè l'acqua \n il primo | il 1º",
    "es": "veintiuna casas | ¿21 casas? \n dos dólares | 2 $",
    "ro": "ştiinţă | știință",
}
DIFFERENT = {
    "en": """
        twenty five men | 26 men
        FOUR TWO OH ONE | 4211
        M A R Y | A R Y
        E R A S E | E R S E
        J O E | J E
        oh five | five
        -5 | 5
        $5 | £5
        5% | 5
        3.5 | 35
        3.05 | 3.5
        3½ | 31
        the fourth | the 4
        on may fourth | on May 5
        he is here | he has here
        we can | we can't
        we'll go | well go
        the dog's bark | the dog is bark
        its tail | it's tail
        uh-huh | uh-uh
        Uh-uh, he said | Mhm, he said
        5 mm wide | 5 wide
        a tonne | a ton
        i am here | i a m here
        he is (not) here | he is here
        saint john | street john
        if a < b and c > d | if a d
    """,
    "zh": "我买书 | 我卖书 \n 二十五 | 26 \n 百分之三 | 3 \n 他来了 | 她来了",
    "ja": "かき | かぎ \n ビル | ビール \n 千円 | 10,000円 \n きて | きって",
    "th": "ข้าว | ขาว \n ไม่ | ไม้ \n ดี | ดู",
    "tr": "sıra | sira \n KIR | kir \n kâr | kar \n oldu | öldü",
    "ar": "كتب | كاتب \n على | علي \n كتابة | كتابه \n ثلاثة | ٤",
    "hi": "कम | काम \n दिन | दीन \n है | हैं \n राज़ | राज \n पड़ा | पडा",
    "de": "schon | schön \n um drei | drei \n 5 mm | 5 \n er kommt | kommt \n in Maßen | in Massen \n 2 € | 2 $",
    "fi": "tuli | tuuli \n sää | saa \n 3,5 | 35 \n mm kissat | kissat \n 3:ssa | kolmesta",
    "ko": "밥 | 밤 \n 3개 | 네 개",
    "el": "πότε | ποτέ",
    "ru": "мой | мои \n 2 | три",
    "fa": "آب | اب",
    "he": "ספר | סופר",
    "fr": "ou | où \n a | à",
    "it": "e | è \n 2% | 2",
    "pt": "um livro | livro",
    None: "2 € | 2 $ \n -5 | 5 \n um drei | drei",
}


def pairs(table):
    lines = [(language, line) for language, block in table.items() for line in block.strip().split("\n")]
    return [(language, *line.strip().split(" | ")) for language, line in lines]


def errors(language, reference, output):
    scorer = Scorer(language=language)
    return score([scorer.reference(reference)], [scorer.hypothesis(output, reference)]).errors


@pytest.mark.parametrize(("language", "one", "other"), pairs(SAME))
def test_the_same_speech_counts_no_error(language, one, other):
    assert (errors(language, one, other), errors(language, other, one)) == (0, 0)
    # A model that learns its training targets perfectly makes no error either.
    assert [errors(language, side, text.normalise(side, language)) for side in (one, other)] == [0, 0]


@pytest.mark.parametrize(("language", "one", "other"), pairs(DIFFERENT))
def test_another_meaning_counts_errors(language, one, other):
    assert errors(language, one, other) > 0
    assert errors(language, other, one) > 0


@pytest.mark.parametrize(
    ("reference", "output", "count"),
    [
        ("twenty five men", "26 men", 1),
        ("ring the bell", "ring (dog barking) the bell", 0),
        ("the dog ran", "(dog barking)", 3),
        ("we sell (big apples) here", "We sell (big apple) here", 1),
        ("go", "go [on and on", 3),
        ("go", "go (" + "on and " * 4 + "on)", 9),
        ("Take him to the ER now", "take him to the now", 1),
        ("Uh-uh, he said", "he said", 2),
        ("May 4, with four men", "may fourth with fourth men", 1),
    ],
)
def test_errors_are_counted_exactly(reference, output, count):
    assert errors("en", reference, output) == count


@pytest.mark.parametrize(
    ("language", "words", "right", "wrong"),
    [
        ("ga", "fiche", "20", "20000"),
        ("ga", "fiche a haon", "21", "20001"),
        ("vi", "không phẩy một", "0,1", "0,005"),
        ("ak", "mpepepem-aha-abien-na-du", "210000000", "200000010"),
    ],
)
def test_a_spelling_that_loses_part_of_a_number_is_not_accepted(language, words, right, wrong):
    assert (errors(language, words, right), bool(errors(language, words, wrong))) == (0, True)


@pytest.mark.parametrize("language", ["en", "de", "fi", "tr", "ru", "it", "ja", "zh", "hi", "ar", "th", "ko"])
def test_no_number_passes_for_another(language):
    mark = "," if language in ("de", "fi", "tr", "ru", "it") else "."
    numbers = [
        "0",
        "1",
        "2",
        "10",
        "12",
        "20",
        "21",
        "31",
        "35",
        "101",
        "110",
        "1001",
        "1100",
        "2000",
        "1000000",
        "10000000",
    ]
    numbers += [f"3{mark}{decimals}" for decimals in ("1", "5", "05", "005", "14", "141", "149")]
    assert [(a, b) for a in numbers for b in numbers if a != b and not errors(language, a, b)] == []


@pytest.mark.parametrize(
    ("language", "written", "said"),
    [
        ("de", "am 3. Mai", "am dritten mai"),
        ("de", "Der 3. Mai kostet 2 €.", "der dritte mai kostet zwei euro"),
        ("de", "Es waren 3. Dann -4 °C.", "es waren drei dann minus vier grad celsius"),
        ("it", "2%", "due per cento"),
        ("fr", "le 1er mai, 2,50 €", "le premier mai deux euros cinquante"),
        ("tr", "IŞIK İçin %3", "ışık için yüzde üç"),
        ("ja", "1,000円", "千 円"),
        ("en", "3½ or ¾", "three and a half or three quarters"),
        ("en-GB", "Um, Mr. Grey doesn't like 25 colours", "um mister grey doesn't like twenty five colours"),
        ("en", "[MUSIC PLAYING] It (the door) shut. (door creaks)", "it the door shut"),
        ("en", "On May 4, 1905, 24/7", "on may four nineteen oh five twenty four seven"),
        ("fi", "»Seitsema\u0308n VELJESTÄ», vaa'an 25.", "seitsemän veljestä vaa'an kaksikymmentäviisi"),
        ("zh", "請帶雨傘。", "請帶雨傘"),
        ("ar", "شَرِبَ", "شَرِبَ"),
        ("am", "1234567", "1234567"),
        (None, "नमस्ते। Straße 7", "नमस्ते straße 7"),
    ],
)
def test_training_text_is_what_is_spoken(language, written, said):
    assert text.normalise(written, language) == said


PIECES = [
    *"0159.,:-/%€$°½ ()[]<>*'",
    "000",
    "may ",
    "st",
    "um ",
    "é",
    "İ",
    "年",
    "٣",
    "º",
    "\u0301",
    " 's",
    "ß",
]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES) | st.characters(), max_size=12).map("".join),
    st.sampled_from([*SAME, "am", "cy", "haw", "yue", None]),
)
def test_any_text_is_scored_as_plain_words(anything, language):
    scorer = Scorer(language=language)
    for form in (
        text.normalise(anything, language),
        scorer.reference(anything),
        scorer.hypothesis(anything, "a 1"),
    ):
        assert form == " ".join(form.split())
    assert scorer.hypothesis(anything, anything) == scorer.reference(anything)


@pytest.mark.parametrize(
    "spellings",
    [
        "en en-US en_GB EN eng English english en_US.UTF-8",
        "fi fin Finnish suomi fi-FI",
        "zh zh-Hans zh_TW cmn cmn_Hans_CN zho chi Mandarin",
        "no nb nob nb-NO Norwegian",
        "he iw heb",
        "jv jw jav",
        "de ger deu Deutsch",
        "th Thai",
        "yue zh-yue Cantonese",
    ],
)
def test_every_spelling_of_a_language_gives_one_code(spellings):
    assert {text.language_code(spelling) for spelling in spellings.split()} == {spellings.split()[0]}


@pytest.mark.parametrize("spelling", ["xx", "Englsh", "", "und", "12"])
def test_an_unknown_language_is_refused(spelling):
    with pytest.raises(InputError, match="not a known language"):
        text.language_code(spelling)
