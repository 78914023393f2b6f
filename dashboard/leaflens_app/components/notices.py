"""Errors and waiting, each shown in one way."""

import streamlit as st

from leaflens.errors import LeafLensError
from leaflens_app import background
from leaflens_app.components import templates


def problem(error: LeafLensError) -> None:
    """Show an error. It may hold a file name, so it is never read as Markdown."""
    templates.show("problem.html", message=str(error))


def wait_for_models() -> None:
    """Show progress until the shipped models are loaded, or have failed to load."""
    loader, place = background.warming(), st.empty()
    while loader.is_alive():
        if loader.fraction is None:
            place.caption(f":material/hourglass_top: {loader.stage}…")
        else:
            place.progress(loader.fraction, loader.stage)
        loader.join(0.25)
    place.empty()
