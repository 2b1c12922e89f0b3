"""The plain data that passes between the stages. Imports nothing else of ours."""
