#include "dialects/sheet.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "model/limits.hpp"
#include "model/named_values.hpp"
#include "model/units.hpp"

namespace drover::native {
namespace {

constexpr std::size_t max_rows_searched_for_header = 50;

struct SheetRow {
    std::vector<std::string> cells;
    std::size_t line = 0;       // where it begins
    bool is_in_quotes = false;  // its last cell goes on in the next line

    [[nodiscard]] std::size_t filled_count() const {
        return cells.size() - static_cast<std::size_t>(std::ranges::count(cells, ""));
    }

    // Spreadsheets pad every row to the width of the widest.
    [[nodiscard]] std::size_t width() const {
        const auto last =
            std::ranges::find_if_not(cells.rbegin(), cells.rend(), &std::string::empty);
        return static_cast<std::size_t>(cells.rend() - last);
    }
};

void check_encoding(std::string_view line) {
    if (line.find('\0') != std::string_view::npos)
        refuse("the line holds a NUL byte; save the sheet as CSV in UTF-8");
    for (std::size_t length = 0; !line.empty(); line.remove_prefix(length)) {
        length = utf8_length(line);
        if (length == 0)
            refuse("the text is not UTF-8, at {}; save the sheet as CSV in UTF-8", in_quotes(line));
    }
}

// Moves a quoted value from the line into the row's last cell, up to and with its closing quote.
void take_quoted(std::string_view& line, SheetRow& row) {
    for (;;) {
        const std::size_t quote = line.find('"');
        row.cells.back() += line.substr(0, quote);
        if (quote == std::string_view::npos) return;
        line.remove_prefix(quote + 1);
        if (!line.starts_with('"')) break;
        row.cells.back() += '"';
        line.remove_prefix(1);
    }
    row.is_in_quotes = false;
}

// Follows RFC 4180, except that spaces outside quotes are not part of a value.
void add_cells(std::string_view line, char separator, SheetRow& row) {
    if (row.is_in_quotes) row.cells.back() += '\n';
    for (;;) {
        std::string_view bare = line.substr(0, line.find(separator));
        if (!row.is_in_quotes) {
            row.cells.emplace_back();
            row.is_in_quotes = trim(bare).starts_with('"');
            if (row.is_in_quotes) line.remove_prefix(line.find('"') + 1);
        }
        const bool is_quoted = row.is_in_quotes;
        if (is_quoted) {
            take_quoted(line, row);
            if (row.is_in_quotes) return;
            bare = line.substr(0, line.find(separator));
        }
        if (is_quoted ? !trim(bare).empty() : bare.find('"') != std::string_view::npos)
            refuse(
                "a quote stands inside a value; put quotes around the value, and double those in "
                "it");
        row.cells.back() += trim(bare);
        if (bare.size() == line.size()) return;
        line.remove_prefix(bare.size() + 1);
    }
}

// Visits each row that is not empty, for as long as `visit` returns true.
void for_each_row(std::string_view content, std::string_view name, char separator,
                  const std::function<bool(SheetRow&)>& visit) {
    const char line_end = content.find('\n') == std::string_view::npos ? '\r' : '\n';
    SheetRow row;
    std::size_t row_bytes = 0;
    for (std::size_t number = 1; !content.empty(); ++number) {
        std::string_view line = content.substr(0, content.find(line_end));
        content.remove_prefix(std::min(content.size(), line.size() + 1));
        while (line.ends_with('\r')) line.remove_suffix(1);
        if (row_bytes == 0 && trim(line).empty()) continue;
        if (row_bytes == 0) row.line = number;
        row_bytes += line.size() + 1;
        try {
            if (row_bytes > max_row_bytes)
                refuse("the row is over the limit of {}; is a quote not closed?",
                       format_size(max_row_bytes));
            check_encoding(line);
            if (line.find('\r') != std::string_view::npos)
                refuse("the line holds a CR; save the file with one kind of line end");
            add_cells(line, separator, row);
            if (row.is_in_quotes) continue;
            if (row.width() > 0 && !visit(row)) return;
        } catch (const Error& error) {
            refuse("{}:{}: {}", name, row.line, error.what());
        }
        row = {};
        row_bytes = 0;
    }
    if (row_bytes > 0) refuse("{}:{}: a quote is not closed", name, row.line);
}

// This is one way to read the sheet, and how well it fits.
struct Layout {
    char separator = ',';
    std::size_t header_line = 0;
    std::size_t wanted_count = 0;
    bool is_regular = false;  // it has several columns, and no row lacks any
    std::size_t column_count = 0;

    [[nodiscard]] auto fit() const { return std::tie(wanted_count, is_regular, column_count); }
};

// The header is the row that has the most of the wanted names. A title has a single cell.
Layout find_layout(std::string_view content, char separator, const std::set<std::string>& wanted) {
    std::vector<SheetRow> rows;
    try {
        for_each_row(content, "", separator, [&](SheetRow& row) {
            rows.push_back(std::move(row));
            return rows.size() < max_rows_searched_for_header;
        });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // If this is the right separator, the reading of the whole sheet reports it.
    }
    Layout best{separator};
    for (auto row = rows.begin(); row != rows.end(); ++row) {
        std::set<std::string> names;
        for (const std::string& cell : row->cells) names.insert(variable_spelling(trim(cell)));
        const Layout layout{
            separator, row->line,
            static_cast<std::size_t>(std::ranges::count_if(
                names, [&](const std::string& name) { return wanted.contains(name); })),
            row->filled_count() > 1 && std::all_of(row + 1, rows.end(),
                                                   [&](const SheetRow& later) {
                                                       return later.cells.size() >= row->width();
                                                   }),
            row->filled_count()};
        const bool follows_title = best.column_count == 1 && layout.column_count > 1 &&
                                   row + 1 != rows.end() &&
                                   (layout.is_regular || layout.wanted_count > 0);
        if (row == rows.begin() || layout.wanted_count > best.wanted_count ||
            (layout.wanted_count == best.wanted_count && follows_title))
            best = layout;
    }
    return best;
}

Layout choose_layout(std::string_view content, std::string_view name,
                     const std::vector<std::string>& wanted_names) {
    std::set<std::string> wanted;
    for (const std::string& one : wanted_names) wanted.insert(variable_spelling(one));
    std::vector<Layout> layouts;
    for (const char separator : {',', ';', '\t'})
        layouts.push_back(find_layout(content, separator, wanted));
    std::ranges::stable_sort(layouts, std::greater{}, &Layout::fit);
    if (layouts[0].column_count > 1 && layouts[0].fit() == layouts[1].fit()) {
        refuse(
            "{}:{}: either {} or {} could separate the columns; put quotes around the names that "
            "hold the other",
            name, layouts[0].header_line, in_quotes({&layouts[0].separator, 1}),
            in_quotes({&layouts[1].separator, 1}));
    }
    return layouts[0];
}

class SheetReader {
public:
    explicit SheetReader(std::size_t header_line) : header_line_(header_line) {}

    void read(SheetRow& row) {
        if (row.line < header_line_) {
            sheet_.title_end_line = header_line_;
            title_widths_.emplace_back(row.filled_count(), row.line);
        } else if (row.line == header_line_) {
            read_header(row);
        } else {
            read_values(row);
        }
    }

    Sheet take() { return std::move(sheet_); }

private:
    void read_header(const SheetRow& row) {
        // One line above a single column is as good a title as any.
        const auto widest = std::ranges::max_element(title_widths_);
        if (widest != title_widths_.end() && widest->first >= row.filled_count() &&
            (row.filled_count() > 1 || title_widths_.size() > 1))
            refuse(
                "this row has a name that the job uses, but line {} looks as much like the header; "
                "correct the name, or remove what is above the header",
                title_widths_.front().second);
        width_ = row.width();
        for (std::size_t place = 0; place < width_; ++place) {
            if (trim(row.cells[place]).empty()) continue;
            sheet_.columns.emplace_back(trim(row.cells[place]));
            places_.push_back(place);
        }
    }

    void read_values(SheetRow& row) {
        if (row.width() > width_) {
            refuse(
                "the row has {}, and the header on line {} has {}; put quotes around a value that "
                "holds the separator, and name every column (in R, save with row.names = FALSE)",
                count_of(row.width(), "cell"), header_line_, width_);
        }
        if (row.cells.size() < width_)
            refuse("the row has {}, and the header on line {} has {}; complete it or remove it",
                   count_of(row.cells.size(), "cell"), header_line_, width_);
        std::vector<std::string> values;
        values.reserve(places_.size());
        for (const std::size_t place : places_) values.push_back(std::move(row.cells[place]));
        if (values == sheet_.columns) refuse("the row repeats the header; remove it");
        // R numbers every row, the empty ones too, in a column without a name.
        if (!std::ranges::all_of(values, &std::string::empty))
            sheet_.lines.append(encode_row(values)).push_back('\n');
    }

    std::size_t header_line_;
    std::size_t width_ = 0;
    std::vector<std::pair<std::size_t, std::size_t>> title_widths_;  // each with its line
    std::vector<std::size_t> places_;
    Sheet sheet_;
};

}  // namespace

Sheet read_sheet(std::string_view content, std::string_view name,
                 const std::vector<std::string>& wanted) {
    if (content.starts_with("PK\3\4"))
        refuse("{} is a workbook or an archive; save the sheet as CSV in UTF-8", name);
    content = without_byte_order_mark(content, name);
    const Layout layout = choose_layout(content, name, wanted);
    SheetReader reader(layout.header_line);
    for_each_row(content, name, layout.separator, [&](SheetRow& row) {
        reader.read(row);
        return true;
    });
    Sheet sheet = reader.take();
    if (sheet.lines.empty())
        refuse("{} has no rows below a header, so there is nothing to run", name);
    return sheet;
}

}  // namespace drover::native
