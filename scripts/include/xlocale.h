// conda-forge's PostgreSQL includes this header, which glibc has folded into locale.h.
#include <locale.h>
