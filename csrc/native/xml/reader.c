/* Hands mended text to expat, writes down what that reports, and keeps to the limits. */
#include "native/xml/reader.h"

#include "native/xml/mend.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define XML_DTD /* declares the limit on entities */
#include <expat.h>

enum {
    MAX_DEPTH = 2048,
    MAX_ATTRIBUTES = 2048,
    MAX_NESTING_ENTITIES = 32, /* expat expands them by recursion */
    MAX_GROWTH = 4,            /* by entities and default attributes, once past FREE_GROWTH */
    FREE_GROWTH = 1 << 20,
    MAX_UNREPORTED = 4 << 20, /* expat reads an unfinished tag anew with each piece */
};

struct XmlReader {
    XML_Parser parser;
    struct su_buffer unmended, mended, events;
    size_t bytes_read, bytes_reported, unreported;
    int depth, nesting_entities;
    bool in_text;
    const char *refusal;
    XmlMender mender;
};

static void refuse(XmlReader *reader, const char *refusal) {
    if (!reader->refusal) {
        reader->refusal = refusal;
        XML_StopParser(reader->parser, XML_FALSE);
    }
}

static void add_event(XmlReader *reader, XmlEvent kind, const char *text, size_t length) {
    struct su_buffer *events = &reader->events;
    reader->bytes_reported += length + 1;
    reader->unreported = 0;
    if (reader->bytes_reported > FREE_GROWTH + MAX_GROWTH * reader->bytes_read)
        refuse(reader, XML_ErrorString(XML_ERROR_AMPLIFICATION_LIMIT_BREACH));
    if (!su_buffer_reserve(events, length + 2))
        refuse(reader, "not enough memory");
    if (reader->refusal)
        return;
    if (kind == XML_TEXT && reader->in_text)
        events->size--;
    else
        events->data[events->size++] = (char)kind;
    *(char *)mempcpy(events->data + events->size, text, length) = '\0';
    events->size += length + 1;
    reader->in_text = kind == XML_TEXT;
}

static void on_open(void *context, const char *name, const char **attributes) {
    XmlReader *reader = context;
    if (++reader->depth > MAX_DEPTH)
        refuse(reader, "its elements nest more than 2048 deep");
    add_event(reader, XML_OPEN, name, strlen(name));
    for (int i = 0; attributes[i]; i++) {
        if (i == 2 * MAX_ATTRIBUTES)
            refuse(reader, "an element has more than 2048 attributes");
        add_event(reader, i % 2 ? XML_VALUE : XML_ATTRIBUTE, attributes[i], strlen(attributes[i]));
    }
}

static void on_close(void *context, const char *name) {
    XmlReader *reader = context;
    (void)name;
    reader->depth--;
    add_event(reader, XML_CLOSE, "", 0);
}

static void on_text(void *reader, const char *text, int length) {
    add_event(reader, XML_TEXT, text, (size_t)length);
}

static void on_comment(void *reader, const char *text) {
    add_event(reader, XML_COMMENT, text, strlen(text));
}

static void on_entity(void *context, const char *name, int is_parameter, const char *value, int length,
                      const char *base, const char *system_id, const char *public_id, const char *notation) {
    XmlReader *reader = context;
    (void)name, (void)is_parameter, (void)base, (void)system_id, (void)public_id, (void)notation;
    const char *reference = value ? memchr(value, '&', (size_t)length) : NULL;
    if (reference && ++reader->nesting_entities > MAX_NESTING_ENTITIES)
        refuse(reader, "more than 32 of its entities refer to others");
}

static int on_external_entity(XML_Parser parser, const char *context, const char *base, const char *system_id,
                              const char *public_id) {
    (void)context, (void)base, (void)system_id, (void)public_id;
    refuse(XML_GetUserData(parser), "it uses an external entity, which is never read");
    return XML_STATUS_ERROR;
}

static void on_skipped_entity(void *reader, const char *name, int is_parameter) {
    (void)name;
    if (!is_parameter)
        refuse(reader, "it uses an entity that depends on an external one, which is never read");
}

XmlReader *xml_reader_new(void) {
    XmlReader *reader = calloc(1, sizeof *reader);
    XML_Parser parser = reader ? XML_ParserCreate("UTF-8") : NULL;
    if (!parser) {
        free(reader);
        return NULL;
    }
    reader->parser = parser;
    XML_SetUserData(parser, reader);
    XML_SetElementHandler(parser, on_open, on_close);
    XML_SetCharacterDataHandler(parser, on_text);
    XML_SetCommentHandler(parser, on_comment);
    XML_SetEntityDeclHandler(parser, on_entity);
    XML_SetExternalEntityRefHandler(parser, on_external_entity);
    XML_SetSkippedEntityHandler(parser, on_skipped_entity);
    XML_SetBillionLaughsAttackProtectionMaximumAmplification(parser, MAX_GROWTH);
    XML_SetBillionLaughsAttackProtectionActivationThreshold(parser, FREE_GROWTH);
    return reader;
}

void xml_reader_free(XmlReader *reader) {
    if (!reader)
        return;
    XML_ParserFree(reader->parser);
    su_buffer_free(&reader->unmended);
    su_buffer_free(&reader->mended);
    su_buffer_free(&reader->events);
    free(reader);
}

/* Fills `mended` from what was left over and the piece. Returns the reason if it cannot. */
static const char *mend(XmlReader *reader, const char *piece, size_t length, bool is_last) {
    struct su_buffer *left = &reader->unmended;
    reader->mended.size = 0;
    if (is_last && left->size == 0) {
        xml_mend(&reader->mender, piece, length, true, &reader->mended);
    } else if (su_buffer_append(left, piece, length)) {
        const char *text = su_buffer_text(left);
        size_t taken = xml_mend(&reader->mender, text, left->size, is_last, &reader->mended);
        left->size -= taken;
        memmove(left->data, text + taken, left->size);
    } else {
        return "not enough memory";
    }
    return reader->mended.size > INT_MAX ? "it is too large" : reader->mender.refusal;
}

static const char *problem_of(const XmlReader *reader) {
    enum XML_Error code = XML_GetErrorCode(reader->parser);
    bool ends_early = code == XML_ERROR_UNCLOSED_TOKEN || code == XML_ERROR_UNCLOSED_CDATA_SECTION ||
                      (code == XML_ERROR_NO_ELEMENTS && reader->depth > 0);
    return ends_early ? "it is cut short" : XML_ErrorString(code);
}

/* expat 2.9 deprecates the function that is the only one in earlier versions. */
static unsigned long long line_of(XML_Parser parser) {
#if XML_MAJOR_VERSION > 2 || XML_MINOR_VERSION >= 9
    return XML_GetCurrentLineNumber64(parser);
#else
    return XML_GetCurrentLineNumber(parser);
#endif
}

const struct su_buffer *xml_read(XmlReader *reader, const char *piece, size_t length, bool is_last,
                                 char refusal[XML_REFUSAL_SIZE]) {
    reader->events.size = 0;
    reader->in_text = false;
    if (!reader->refusal && reader->unreported > MAX_UNREPORTED)
        reader->refusal = "a tag or comment is longer than 4 MiB";
    if (!reader->refusal)
        reader->refusal = mend(reader, piece, length, is_last);
    if (!reader->refusal) {
        reader->bytes_read += reader->mended.size;
        reader->unreported += length;
        enum XML_Status status =
            XML_Parse(reader->parser, su_buffer_text(&reader->mended), (int)reader->mended.size, is_last);
        if (status != XML_STATUS_OK && !reader->refusal)
            reader->refusal = problem_of(reader);
    }
    refusal[0] = '\0';
    if (reader->refusal)
        snprintf(refusal, XML_REFUSAL_SIZE, "%s (line %llu)", reader->refusal, line_of(reader->parser));
    return &reader->events;
}
