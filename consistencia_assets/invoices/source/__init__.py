"""The layer source, which users also call capa 3: is every invoice of the Syntage API in the log?"""
