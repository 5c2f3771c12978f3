"""topics on texts that are not in Latin script."""

from pathlib import Path

import pandas as pd
import pytest
from command_line import records

# For each language: a word of each topic, then four texts on sport and four on banks.
LANGUAGES = {
    "Arabic": """الفريق البنك
        فاز الفريق في مباراة كرة القدم
        سجل اللاعب هدفا في مباراة الفريق
        خسر الفريق مباراة أمس
        مدرب الفريق يحب كرة القدم
        رفع البنك سعر الفائدة
        خفض البنك الفائدة على القروض
        أعلن البنك عن القروض الجديدة
        سعر الفائدة في البنك مرتفع""",
    "Chinese": """比赛 银行
        我们的球队赢了足球比赛
        这场比赛有两个进球
        教练说球队比赛很努力
        明天有一场足球比赛
        银行提高了存款利率
        他向银行申请贷款
        银行的贷款利率很低
        我们把存款放在银行""",
    "Hindi": """खिलाड़ी बैंक
        खिलाड़ी ने मैच में गोल किया
        टीम का खिलाड़ी मैच हार गया
        हर खिलाड़ी टीम के लिए खेला
        खिलाड़ी को गोल पर इनाम मिला
        बैंक ने ब्याज बढ़ाया
        बैंक से कर्ज़ लेना महँगा है
        कर्ज़ पर बैंक ब्याज लेता है
        मेरा खाता इस बैंक में है""",
    "Japanese": """試合 銀行
        サッカーの試合で選手がゴールを決めた
        昨日の試合はチームが勝った
        選手は試合の前に練習する
        チームはサッカーの試合に負けた
        銀行が金利を上げた
        銀行でローンを申し込む
        ローンの金利は銀行ごとに違う
        銀行に預金すると金利がつく""",
    "Russian": """матч банк
        Команда выиграла футбольный матч
        Игрок забил гол, и матч закончился
        Наша команда проиграла матч
        Матч решил один гол
        Банк повысил ставку
        Банк выдал кредит на жильё
        Ставку на кредит снизил банк
        Этот банк принимает вклады""",
    "Tamil": """போட்டியில் வங்கி
        கிரிக்கெட் போட்டியில் அணி வென்றது
        வீரர் போட்டியில் சதம் அடித்தார்
        நேற்று போட்டியில் அணி தோற்றது
        கிரிக்கெட் வீரர் போட்டியில் விளையாடினார்
        வங்கி வட்டி விகிதத்தை உயர்த்தியது
        வங்கி புதிய கடன் வழங்கியது
        வங்கி கடன் வட்டி குறைந்தது
        வங்கி கணக்கில் பணம் உள்ளது""",
    "Thai": """บอล ธนาคาร
        ทีมฟุตบอลชนะการแข่งขัน
        นักฟุตบอลยิงประตูได้
        การแข่งขันฟุตบอลสนุกมาก
        ทีมฟุตบอลเสียสองประตู
        ธนาคารขึ้นดอกเบี้ยเงินฝาก
        ธนาคารปล่อยเงินกู้ใหม่
        ดอกเบี้ยเงินกู้ของธนาคารลดลง
        ฉันฝากเงินที่ธนาคาร""",
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_two_topics_of_equal_size(cli, language):
    words, *texts = map(str.strip, LANGUAGES[language].splitlines())
    Path("t.txt").write_text("\n".join(texts), "utf-8")
    out, err = cli("topics t.txt --topics 2 -n 5 --format jsonl --save m")
    assert "warning" not in err
    table = pd.DataFrame(records(out)).set_index("topic")
    assert table["documents"].tolist() == [4, 4]

    found = [row["topic"] for row in records(cli("topics t.txt --load m --format jsonl")[0])]
    assert found in ([1] * 4 + [2] * 4, [2] * 4 + [1] * 4)
    for word, topic in zip(words.split(), found[::4], strict=True):
        keywords = table.loc[topic, "keywords"].split()
        if language in ("Chinese", "Japanese", "Thai"):
            assert {sum(map(str.isalpha, keyword)) for keyword in keywords} == {2}
            assert any(keyword in word for keyword in keywords)
        else:
            assert word in keywords


def test_the_wordiest_column_is_found_in_any_script(cli):
    texts = LANGUAGES["Chinese"].split()[2:]
    pd.DataFrame({"source": "daily news desk", "新闻": texts}).to_csv("t.csv", index=False)
    assert "column '新闻'" in cli("topics t.csv --topics 2")[1]
