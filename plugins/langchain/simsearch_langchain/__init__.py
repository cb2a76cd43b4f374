"""simsearch as a LangChain vector store, and any collection as a retriever."""

from simsearch_langchain.retriever import SimsearchRetriever
from simsearch_langchain.store import SimsearchVectorStore

__all__ = ["SimsearchRetriever", "SimsearchVectorStore"]
