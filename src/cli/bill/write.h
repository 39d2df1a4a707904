/* A finished bill, for people and for programs. */
#pragma once

#include "analysis/tariff.h"
#include "base/buffer.h"
#include "cli/bill/bill.h"

void bill_write_text(struct buffer *out, const struct bill *bill, const struct tariff *tariff);
void bill_write_page(struct buffer *out, const struct bill *bill, const struct tariff *tariff);
void bill_write_json(struct buffer *out, const struct bill *bill, const struct tariff *tariff);
void bill_write_csv(struct buffer *out, const struct bill *bill, const struct tariff *tariff);

/* What CSV has no place for. */
void bill_print_warnings(const struct bill *bill);
