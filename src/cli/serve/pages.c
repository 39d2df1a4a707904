#include "cli/serve/pages.h"

#include <stdlib.h>

/* One to write while the other is being sent. More are needed only for slow readers. */
enum {
    KEPT_PAGES = 2
};

static void free_page(struct page *page)
{
    buffer_release(&page->text);
    free(page);
}

static struct page *find_or_add_unread(struct pages *pages)
{
    ARRAY_EACH(struct page *, page, &pages->all) {
        if (!(*page)->readers)
            return *page;
    }
    struct page *page = calloc(1, sizeof *page);
    if (!page || !ARRAY_PUSH(&pages->all)) {
        free(page);
        return NULL;
    }
    return pages->all.items[pages->all.count - 1] = page;
}

struct buffer *pages_turn(struct pages *pages)
{
    for (size_t i = pages->all.count; i-- > KEPT_PAGES;) {
        if (!pages->all.items[i]->readers) {
            free_page(pages->all.items[i]);
            ARRAY_REMOVE(&pages->all, i);
        }
    }
    if (!(pages->latest = find_or_add_unread(pages)))
        return NULL;
    buffer_clear(&pages->latest->text);
    return &pages->latest->text;
}

void pages_release(struct pages *pages)
{
    ARRAY_EACH(struct page *, page, &pages->all)
        free_page(*page);
    free(pages->all.items);
}
