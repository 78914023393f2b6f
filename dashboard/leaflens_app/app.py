"""The dashboard's entry point: navigation only."""

from pathlib import Path

import streamlit as st

from leaflens.errors import LeafLensError
from leaflens_app.components import notices

HERE = Path(__file__).parent

st.set_page_config("LeafLens", str(HERE / "static" / "icon.svg"), layout="wide")
st.logo(str(HERE / "static" / "logo.svg"), size="large")
st.html(HERE / "static" / "page.css")
pages = [
    st.Page("views/diagnose.py", title="Diagnose", icon=":material/eco:", default=True),
    st.Page("views/about.py", title="About the models", icon=":material/menu_book:"),
]
try:
    st.navigation(pages, position="top").run()
except LeafLensError as error:
    notices.problem(error)
