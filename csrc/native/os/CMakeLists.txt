su_module(su.native.os SOURCES os.c)
