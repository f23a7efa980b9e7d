"""The page of `wordgraph demo`. Only `page` needs Gradio."""
