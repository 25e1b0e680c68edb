// Trains a model on a sample. Every model gives correct bounds; training only makes them tight.
#pragma once

#include "sketch/beyond/model.h"
#include "sketch/beyond/space.h"

namespace metricdb::beyond {

Model train_model(Space space, const TrainingSet& set, Host& host);

}  // namespace metricdb::beyond
