#pragma once

#include "models/heads/box.h"

namespace cairn {

// DensePose R-CNN (Güler et al., 2018), with the decoder of Panoptic FPN (Kirillov et al., 2019) before its RoIs.
// Detectron2 names its three modules side by side, so `scope` is that of all the heads.
ChartMaps densepose_maps(const Scope& scope, const Pyramid& features, const Rois& rois,
                         const DensePoseOptions& options);

std::vector<Loss> densepose_losses(const Scope& scope, const Pyramid& features, const Foreground& foreground,
                                   const TrainingPorts& batch, const DensePoseOptions& options);

}  // namespace cairn
