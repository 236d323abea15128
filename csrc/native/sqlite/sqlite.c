/* SQLite, with each statement prepared once. Strings are blobs, except in a row. Every failure raises. */
#include "native/cells/row.h"
#include "native/sqlite/checkpoint.h"
#include "util/lua_api.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <stdlib.h>

#define DATABASE_TYPE "su.sqlite"

enum { BUSY_MILLISECONDS = 10000, NAME = 1 };

struct connection {
    sqlite3 *database;
    struct su_checkpoint checkpoint;
};

static struct connection *check_connection(lua_State *L) {
    return luaL_checkudata(L, 1, DATABASE_TYPE);
}

static sqlite3 *check_database(lua_State *L) {
    sqlite3 *database = check_connection(L)->database;
    if (!database)
        luaL_error(L, "the database is closed");
    return database;
}

/* The message starts with the name that open() was given. */
static int fail(lua_State *L, sqlite3 *database) {
    lua_getuservalue(L, 1);
    lua_rawgeti(L, -1, NAME);
    lua_pushfstring(L, "%s: %s", lua_tostring(L, -1), sqlite3_errmsg(database));
    return lua_error(L);
}

/* The statements are in the table that open() gave the userdata, by their text, beside its name. */
static sqlite3_stmt *prepare(lua_State *L, sqlite3 *database) {
    lua_getuservalue(L, 1);
    lua_pushvalue(L, 2);
    lua_rawget(L, -2);
    sqlite3_stmt *statement = lua_touserdata(L, -1);
    if (!statement) {
        if (sqlite3_prepare_v2(database, luaL_checkstring(L, 2), -1, &statement, NULL) != SQLITE_OK)
            fail(L, database);
        lua_pushvalue(L, 2);
        lua_pushlightuserdata(L, statement);
        lua_rawset(L, -4);
    }
    lua_pop(L, 2);
    sqlite3_reset(statement);
    return statement;
}

static int bind_value(lua_State *L, sqlite3_stmt *statement, int position, int index) {
    if (lua_type(L, index) == LUA_TSTRING)
        return sqlite3_bind_blob64(statement, position, lua_tostring(L, index), lua_rawlen(L, index), SQLITE_STATIC);
    if (lua_isnoneornil(L, index))
        return sqlite3_bind_null(statement, position);
    return sqlite3_bind_int64(statement, position, (sqlite3_int64)luaL_checknumber(L, index));
}

static void push_row(lua_State *L, sqlite3_stmt *statement) {
    int count = sqlite3_column_count(statement);
    lua_createtable(L, count, 0);
    for (int column = 0; column < count; column++) {
        int type = sqlite3_column_type(statement, column);
        if (type == SQLITE_NULL)
            continue;
        if (type == SQLITE_INTEGER) {
            lua_pushinteger(L, (lua_Integer)sqlite3_column_int64(statement, column));
        } else {
            const char *bytes = sqlite3_column_blob(statement, column);
            lua_pushlstring(L, bytes ? bytes : "", sqlite3_column_bytes(statement, column));
        }
        lua_rawseti(L, -2, column + 1);
    }
}

/* run(sql, ...) returns the rows of a query, or else how many rows it changed. */
static int database_run(lua_State *L) {
    sqlite3 *database = check_database(L);
    sqlite3_stmt *statement = prepare(L, database);
    for (int position = 1; position <= sqlite3_bind_parameter_count(statement); position++)
        if (bind_value(L, statement, position, position + 2) != SQLITE_OK)
            return fail(L, database);
    bool is_query = sqlite3_column_count(statement) > 0;
    if (is_query)
        lua_newtable(L);
    int status;
    for (int row = 1; (status = sqlite3_step(statement)) == SQLITE_ROW; row++) {
        push_row(L, statement);
        lua_rawseti(L, -2, row);
    }
    if (sqlite3_reset(statement) != SQLITE_OK || status != SQLITE_DONE)
        return fail(L, database);
    if (!is_query)
        lua_pushinteger(L, sqlite3_changes(database));
    return 1;
}

static int bind_cell(lua_State *L, sqlite3_stmt *statement, int position, struct su_cell cell) {
    switch (cell.kind) {
    case SU_CELL_NULL:
        return sqlite3_bind_null(statement, position);
    case SU_CELL_BOOLEAN:
        return sqlite3_bind_int(statement, position, cell.text[0] == 't');
    case SU_CELL_INTEGER:
    case SU_CELL_LONG_INTEGER:
        return sqlite3_bind_int64(statement, position, strtoll(cell.text, NULL, 10));
    case SU_CELL_FLOAT:
        return sqlite3_bind_double(statement, position, su_cell_number(L, cell));
    default:
        return sqlite3_bind_text64(statement, position, cell.text, cell.size, SQLITE_STATIC, SQLITE_UTF8);
    }
}

/* insert(sql, cells, sources, kinds) runs a statement with a parameter for each column of a row. */
static int database_insert(lua_State *L) {
    sqlite3 *database = check_database(L);
    sqlite3_stmt *statement = prepare(L, database);
    struct su_row row = su_row_check(L, 3);
    luaL_argcheck(L, row.width == (size_t)sqlite3_bind_parameter_count(statement), 2, "wrong number of parameters");
    for (size_t column = 0; column < row.width; column++)
        if (bind_cell(L, statement, (int)column + 1, su_row_cell(&row, column)) != SQLITE_OK)
            return fail(L, database);
    return sqlite3_step(statement) == SQLITE_DONE ? 0 : fail(L, database);
}

/* exec(sql) runs several statements. */
static int database_exec(lua_State *L) {
    sqlite3 *database = check_database(L);
    return sqlite3_exec(database, luaL_checkstring(L, 2), NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(L, database);
}

static int database_checkpoint_in_background(lua_State *L) {
    const char *path = sqlite3_db_filename(check_database(L), "main");
    lua_pushboolean(L, su_checkpoint_start(&check_connection(L)->checkpoint, path));
    return 1;
}

static int database_close(lua_State *L) {
    struct connection *connection = check_connection(L);
    sqlite3 *database = connection->database;
    connection->database = NULL;
    su_checkpoint_finish(&connection->checkpoint);
    for (sqlite3_stmt *statement; database && (statement = sqlite3_next_stmt(database, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(database);
    return 0;
}

/* open(path, name?, is_uri?) */
static int open_database(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    const char *name = luaL_optstring(L, 2, path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (lua_toboolean(L, 3))
        flags |= SQLITE_OPEN_URI;
    struct connection *connection = su_new_object(L, DATABASE_TYPE, sizeof *connection);
    sqlite3 **slot = &connection->database;
    lua_newtable(L);
    lua_pushstring(L, name);
    lua_rawseti(L, -2, NAME);
    lua_setuservalue(L, -2);
    if (sqlite3_open_v2(path, slot, flags, NULL) != SQLITE_OK)
        return luaL_error(L, "%s", sqlite3_errmsg(*slot));
    sqlite3_busy_timeout(*slot, BUSY_MILLISECONDS);
    return 1;
}

SU_EXPORT int luaopen_su_native_sqlite(lua_State *L) {
    static const luaL_Reg methods[] = {{"run", database_run},
                                       {"insert", database_insert},
                                       {"exec", database_exec},
                                       {"checkpoint_in_background", database_checkpoint_in_background},
                                       {"close", database_close},
                                       {"__gc", database_close},
                                       {NULL, NULL}};
    su_define_type(L, DATABASE_TYPE, methods);
    lua_newtable(L);
    lua_pushcfunction(L, open_database);
    lua_setfield(L, -2, "open");
    return 1;
}
