"""One module or folder for each verb. Verbs never import each other."""
