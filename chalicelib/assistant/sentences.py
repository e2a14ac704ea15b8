"""The fixed sentences that tell a visitor what pre-flight decided. The translations are a model's."""

from typing import NamedTuple

from chalicelib.resources.assistant_results import PreflightOutcome


class Sentences(NamedTuple):
    human: str
    flow: str
    faq: str
    none: str


SENTENCES = {
    "en": Sentences(
        "Finding someone who can help.",
        "I know how to help with this.",
        "I found an answer.",
        "Looking into your question.",
    ),
    "it": Sentences(
        "Cerco qualcuno che possa aiutarti.",
        "So come aiutarti.",
        "Ho trovato una risposta.",
        "Sto esaminando la tua domanda.",
    ),
    "es": Sentences(
        "Busco a alguien que pueda ayudarte.",
        "Sé cómo ayudarte.",
        "He encontrado una respuesta.",
        "Estoy revisando tu pregunta.",
    ),
    "fr": Sentences(
        "Je cherche quelqu'un pour vous aider.",
        "Je sais comment vous aider.",
        "J'ai trouvé une réponse.",
        "J'examine votre question.",
    ),
    "de": Sentences(
        "Ich suche jemanden, der hilft.",
        "Dabei kann ich helfen.",
        "Ich habe eine Antwort gefunden.",
        "Ich prüfe Ihre Frage.",
    ),
    "pt": Sentences(
        "Vou procurar alguém para ajudar.",
        "Sei como ajudar.",
        "Encontrei uma resposta.",
        "Vou analisar a sua pergunta.",
    ),
    "nl": Sentences(
        "Ik zoek iemand die kan helpen.",
        "Daar kan ik mee helpen.",
        "Ik heb een antwoord gevonden.",
        "Ik bekijk uw vraag.",
    ),
    "ja": Sentences(
        "担当者をお探しします。", "お手伝いできます。", "回答が見つかりました。", "ご質問を確認しています。"
    ),
    "zh": Sentences("正在为您寻找客服人员。", "我可以帮您处理。", "已找到答案。", "正在查看您的问题。"),
}


def sentence_for(outcome: PreflightOutcome, language: str) -> str:
    sentences = SENTENCES.get(language, SENTENCES["en"])
    return getattr(sentences, outcome, None) or sentences.none
