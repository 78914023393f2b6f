"""Which model of each kind is on screen. The choice outlives a change of page."""

import streamlit as st

from leaflens.models import store
from leaflens.models.card import ARCHITECTURE_NAMES, Architecture, Card


def chosen(kind: Architecture, cards: dict[str, Card]) -> str:
    """The name of the chosen model, or of the shipped one."""
    name = st.session_state.get(f"model_{kind}")
    if name not in cards:
        name = store.DEFAULTS[kind]
        store.read_card(store.find(name))  # Says what is wrong, if this one is unreadable too.
    return str(name)


def pick(kind: Architecture, cards: dict[str, Card]) -> None:
    """A menu of every model of one kind."""
    names = [name for name, card in cards.items() if card.architecture == kind]

    def remember() -> None:
        st.session_state[f"model_{kind}"] = st.session_state[f"menu_{kind}"]

    st.session_state[f"menu_{kind}"] = chosen(kind, cards)
    st.selectbox(f"{ARCHITECTURE_NAMES[kind]} model", names, key=f"menu_{kind}", on_change=remember)
