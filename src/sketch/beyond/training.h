// Chooses a model for a sample. Any model gives right answers; this one should give them quickly.
#pragma once

#include "sketch/beyond/model.h"
#include "sketch/beyond/space.h"

namespace metricdb::beyond {

Model train_model(Space space, const TrainingSet& set, Host& host);

}  // namespace metricdb::beyond
